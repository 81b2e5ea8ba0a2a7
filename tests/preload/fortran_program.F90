! An MPI program that knows nothing of Allfold. BINDING picks mpif.h (1), mpi (2) or mpi_f08 (3).
#if BINDING == 3
#define HANDLE(name) type(name)
#define IERROR
#else
#define HANDLE(name) integer
#define IERROR , ierror
#endif
#define CHECK(condition) if (.not. (condition)) error stop __LINE__

program fortran_program
#if BINDING == 3
  use mpi_f08
#elif BINDING == 2
  use mpi
#endif
#if defined(EXTENSION) && BINDING == 3
  use mpi_f08_ext
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
  HANDLE(MPI_Comm) :: world
  HANDLE(MPI_Datatype), save :: holes, absolute
  HANDLE(MPI_Op) :: op
  HANDLE(MPI_Request) :: requests(2)
  integer :: ierror, rank, provided
  integer, volatile :: data(4)
  integer, parameter :: ones(2) = 1, starts(2) = [1, 0]

  world = MPI_COMM_WORLD
#if BINDING == 1
  call MPI_Init(ierror)
#else
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided IERROR)
#endif
  call MPI_Comm_rank(world, rank IERROR)
  call MPI_Type_vector(2, 1, 2, MPI_INTEGER, holes IERROR)
  call MPI_Type_commit(holes IERROR)
  call reductions()
  call movers()
  call nonblocking()
  call transposes()
  call completions()
  call info_keys()
  call MPI_Finalize(ierror)

contains

  subroutine reductions()
    integer(MPI_ADDRESS_KIND) :: address(1)
    data = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INTEGER, MPI_SUM, world IERROR)
    call MPI_Scan(MPI_IN_PLACE, data(2), 1, MPI_INTEGER, MPI_SUM, world IERROR)
    call MPI_Exscan(MPI_IN_PLACE, data(3), 1, MPI_INTEGER, MPI_SUM, world IERROR)
    call MPI_Reduce(ones, data(4), 1, MPI_INTEGER, MPI_SUM, 0, world IERROR)
    CHECK(all(data == [3, 1 + 2 * rank, 1, 2]))
    data = [1, 2, 3, 4]
    call MPI_Reduce_scatter(MPI_IN_PLACE, data, ones, MPI_INTEGER, MPI_SUM, world IERROR)
    call MPI_Reduce_scatter_block(ones, data(2), 1, MPI_INTEGER, MPI_SUM, world IERROR)
    call MPI_Reduce_local(ones, data(3), 2, MPI_INTEGER, MPI_SUM IERROR)
    CHECK(all(data == [2 + 2 * rank, 2, 4, 5]))
    call MPI_Get_address(data(4), address(1) IERROR)
    call MPI_Type_create_hindexed(1, ones, address, MPI_INTEGER, absolute IERROR)
    call MPI_Type_commit(absolute IERROR)
    call MPI_Allreduce(MPI_IN_PLACE, MPI_BOTTOM, 1, absolute, MPI_SUM, world IERROR)
    CHECK(data(4) == 10)
  end subroutine

  subroutine movers()
    HANDLE(MPI_Datatype) :: t
    t = MPI_INTEGER
    data = rank + 5
    call MPI_Bcast(data(4), 1, t, 1, world IERROR)
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data, 1, t, world IERROR)
    CHECK(all(data == [5, 6, rank + 5, 6]))
    call MPI_Scatter(data, 1, t, data(3), 1, t, 0, world IERROR)
    call MPI_Scatterv(data, ones, starts, t, data(4), 1, t, 0, world IERROR)
    CHECK(all(data(3:) == [5 + rank, 6 - rank]))
    call MPI_Gather(rank, 1, t, data, 1, t, 0, world IERROR)
    call MPI_Gatherv(rank, 1, t, data(3), ones, starts, t, 0, world IERROR)
    CHECK(rank /= 0 .or. all(data == [0, 1, 1, 0]))
    call MPI_Allgatherv(rank, 1, t, data, ones, starts, t, world IERROR)
    CHECK(all(data(:2) == [1, 0]))
  end subroutine

  subroutine nonblocking()
    HANDLE(MPI_Request) :: r(5)
    integer, volatile :: out(5)
    integer :: round
    out = 0
    call MPI_Ireduce(ones, out(1), 1, MPI_INTEGER, MPI_SUM, 1, world, r(1) IERROR)
    call MPI_Ireduce_scatter(ones, out(2), ones, MPI_INTEGER, MPI_SUM, world, r(2) IERROR)
    call MPI_Ireduce_scatter_block(ones, out(3), 1, MPI_INTEGER, MPI_SUM, world, r(3) IERROR)
    call MPI_Iscan(ones, out(4), 1, MPI_INTEGER, MPI_SUM, world, r(4) IERROR)
    call MPI_Iexscan(ones, out(5), 1, MPI_INTEGER, MPI_SUM, world, r(5) IERROR)
    call MPI_Waitall(5, r, MPI_STATUSES_IGNORE IERROR)
    CHECK(all(out == [2 * rank, 2, 2, rank + 1, rank]))

    call MPI_Op_create(add_first_and_third, .true., op IERROR)
    call ALLREDUCE_INIT(MPI_IN_PLACE, data, 1, holes, op, world, MPI_INFO_NULL, r(1) IERROR)
    call MPI_Op_free(op IERROR)
    do round = 1, 2
      data = round
      if (round == 1) call MPI_Start(r(1) IERROR)
      if (round == 2) call MPI_Startall(1, r IERROR)
      call MPI_Wait(r(1), MPI_STATUS_IGNORE IERROR)
      CHECK(all(data == round * [2, 1, 2, 1]))
    end do
    call MPI_Request_free(r(1) IERROR)
  end subroutine

  subroutine transposes()
    integer, asynchronous :: sent(2), got(2), ones(2), starts(2)
    ones = 1
    starts = [1, 0]
    sent = 10 * rank + [0, 1]
    call MPI_Alltoall(sent, 1, MPI_INTEGER, got, 1, MPI_INTEGER, world IERROR)
    CHECK(all(got == rank + [0, 10]))
    call MPI_Ialltoallv(sent, ones, starts, MPI_INTEGER, got, ones, starts, MPI_INTEGER, world, requests(1) IERROR)
    call MPI_Ibarrier(world, requests(2) IERROR)
    call MPI_Barrier(world IERROR)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE IERROR)
    CHECK(all(got == [11, 1] - rank))
  end subroutine

  ! The result arrives only if the routine is replaced.
  subroutine completions()
    integer :: way, index, count, indices(2)
    logical :: done
#if BINDING == 3
    type(MPI_Status) :: status
#else
    integer :: status(MPI_STATUS_SIZE)
#endif
    requests = MPI_REQUEST_NULL
    do way = 1, 9
      data = way
      if (rank == 1) call MPI_Recv(count, 0, MPI_INTEGER, 0, 0, world, status IERROR)
      call MPI_Iallreduce(MPI_IN_PLACE, data, 1, holes, MPI_SUM, world, requests(2) IERROR)
      if (rank == 0) call MPI_Send(count, 0, MPI_INTEGER, 1, 0, world IERROR)
      done = way <= 4
      count = 0
      do
        select case (way)
        case (1); call MPI_Wait(requests(2), status IERROR)
        case (2); call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE IERROR)
        case (3); call MPI_Waitany(2, requests, index, status IERROR)
        case (4); call MPI_Waitsome(2, requests, count, indices, MPI_STATUSES_IGNORE IERROR)
        case (5); call MPI_Test(requests(2), done, status IERROR)
        case (6); call MPI_Testall(2, requests, done, MPI_STATUSES_IGNORE IERROR)
        case (7); call MPI_Testany(2, requests, index, done, status IERROR)
        case (8); call MPI_Testsome(2, requests, count, indices, MPI_STATUSES_IGNORE IERROR)
        case (9); call MPI_Request_get_status(requests(2), done, status IERROR)
        end select
        if (done .or. count > 0) exit
      end do
      CHECK(all(data == way * [2, 1, 2, 1]))
      CHECK((way /= 3 .and. way /= 7) .or. index == 2)
      CHECK((way /= 4 .and. way /= 8) .or. indices(1) == 2)
      call MPI_Wait(requests(2), status IERROR)
    end do
  end subroutine

  subroutine info_keys()
    HANDLE(MPI_Info) :: info
    HANDLE(MPI_Comm) :: copy
    real :: field(2)
    call MPI_Info_create(info IERROR)
    call MPI_Info_set(info, 'allfold_fill', '1.0' IERROR)
    call MPI_Comm_dup_with_info(world, info, copy IERROR)
    field = [1 + rank, 3 + rank]
    call MPI_Allreduce(MPI_IN_PLACE, field, 2, MPI_REAL, MPI_SUM, copy IERROR)
    CHECK(all(field == [1, 7]))
    call MPI_Info_set(info, 'allfold_fill', '7' IERROR)
    call MPI_Comm_set_info(copy, info IERROR)
    call MPI_Allreduce(MPI_IN_PLACE, field, 2, MPI_REAL, MPI_SUM, copy IERROR)
    CHECK(all(field == [2, 7]))
    call MPI_Comm_free(copy IERROR)
    call MPI_Info_free(info IERROR)
  end subroutine

  subroutine add_first_and_third(in, inout, count, datatype)
#if BINDING == 3
    use, intrinsic :: iso_c_binding
    type(c_ptr), value :: in, inout
    integer, pointer :: left(:), right(:)
#else
    integer :: in(3), inout(3)
#endif
    integer :: count
    HANDLE(MPI_Datatype) :: datatype
    CHECK(count == 1 .and. datatype == holes)
#if BINDING == 3
    call c_f_pointer(in, left, [3])
    call c_f_pointer(inout, right, [3])
    right(1:3:2) = right(1:3:2) + left(1:3:2)
#else
    inout(1:3:2) = inout(1:3:2) + in(1:3:2)
#endif
  end subroutine
end program
