! Windows from Fortran, on two ranks. BINDING picks mpif.h (1), mpi (2) or mpi_f08 (3).
#if BINDING == 3
#define HANDLE(name) type(name)
#define VALUE_OF(handle) handle%MPI_VAL
#define IERROR
#else
#define HANDLE(name) integer
#define VALUE_OF(handle) handle
#define IERROR , ierror
#endif
#define CHECK(condition) if (.not. (condition)) error stop __LINE__

program fortran_windows
  use, intrinsic :: iso_c_binding
#if BINDING == 3
  use mpi_f08
#elif BINDING == 2
  use mpi
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
  interface
    subroutine add_in_c(win) bind(c)
      integer :: win
    end subroutine
  end interface
  integer(MPI_ADDRESS_KIND), parameter :: zero = 0, bytes = 16
  HANDLE(MPI_Win) :: win
  type(c_ptr) :: memory, queried
  integer(MPI_ADDRESS_KIND) :: start, length
  integer, pointer, volatile :: cells(:)
  integer, target, volatile :: own(4)
  integer :: ierror, rank, unit

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank IERROR)
  start = 0
  cells => own
  call MPI_Win_create(own, bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win IERROR)
  call use_window(MPI_WIN_FLAVOR_CREATE)

  call MPI_Win_allocate(bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, memory, win IERROR)
  call c_f_pointer(memory, cells, [4])
  call use_window(MPI_WIN_FLAVOR_ALLOCATE)

#if BINDING == 3 && defined(LARGE_COUNTS)
  call MPI_Win_allocate(bytes, 4_MPI_ADDRESS_KIND, MPI_INFO_NULL, MPI_COMM_WORLD, memory, win)
#else
  call MPI_Win_allocate(bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, memory, win IERROR)
#endif
  call c_f_pointer(memory, cells, [4])
  call use_window(MPI_WIN_FLAVOR_ALLOCATE)

  call MPI_Win_allocate_shared(bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, memory, win IERROR)
  call MPI_Win_shared_query(win, rank, length, unit, queried IERROR)
  CHECK(length == bytes .and. unit == 4 .and. c_associated(memory, queried))
  call c_f_pointer(memory, cells, [4])
  call use_window(MPI_WIN_FLAVOR_SHARED)

  cells => own
  call MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, win IERROR)
  call MPI_Win_attach(win, own, bytes IERROR)
  call MPI_Get_address(own, length IERROR)
  call MPI_Sendrecv(length, 1, MPI_AINT, 1 - rank, 0, start, 1, MPI_AINT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE IERROR)
  call use_window(MPI_WIN_FLAVOR_DYNAMIC)
  call MPI_Finalize(ierror)

contains

  ! Each rank counts up the first cell of the other.
  subroutine use_window(flavor)
    integer, intent(in) :: flavor
    HANDLE(MPI_Group) :: both
    HANDLE(MPI_Request) :: request
    integer(MPI_ADDRESS_KIND) :: attribute
    integer, volatile :: seen, one, ten, wanted
    integer :: peer, round
    logical :: flag

    call MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, attribute, flag IERROR)
    CHECK(flag .and. attribute == flavor)
    peer = 1 - rank
    one = 1
    ten = 10
    cells = 0
    call MPI_Win_fence(0, win IERROR)
    call MPI_Put(ten, 1, MPI_INTEGER, peer, start, 1, MPI_INTEGER, win IERROR)
    call MPI_Win_fence(0, win IERROR)
    call MPI_Accumulate(one, 1, MPI_INTEGER, peer, start, 1, MPI_INTEGER, MPI_SUM, win IERROR)
    call MPI_Win_fence(0, win IERROR)
    call MPI_Get(seen, 1, MPI_INTEGER, peer, start, 1, MPI_INTEGER, win IERROR)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, win IERROR)
    CHECK(seen == 11 .and. cells(1) == 11)

    call MPI_Win_get_group(win, both IERROR)
    do round = 1, 2
      call MPI_Win_post(both, 0, win IERROR)
      call MPI_Win_start(both, 0, win IERROR)
      call MPI_Get_accumulate(one, 1, MPI_INTEGER, seen, 1, MPI_INTEGER, peer, start, 1, MPI_INTEGER, MPI_SUM, win IERROR)
      call MPI_Win_complete(win IERROR)
      flag = round == 1
      if (flag) call MPI_Win_wait(win IERROR)
      do while (.not. flag)
        call MPI_Win_test(win, flag IERROR)
      end do
      CHECK(seen == 10 + round .and. cells(1) == 11 + round)
    end do
    call MPI_Group_free(both IERROR)
    call MPI_Barrier(MPI_COMM_WORLD IERROR)

    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, win IERROR)
    call MPI_Fetch_and_op(one, seen, MPI_INTEGER, peer, start, MPI_SUM, win IERROR)
    call MPI_Win_flush(peer, win IERROR)
    CHECK(seen == 13)
    wanted = 14
    call MPI_Compare_and_swap(one, wanted, seen, MPI_INTEGER, peer, start, win IERROR)
    call MPI_Win_unlock(peer, win IERROR)
    CHECK(seen == 14)

    call MPI_Win_lock_all(0, win IERROR)
    call MPI_Rget(seen, 1, MPI_INTEGER, peer, start, 1, MPI_INTEGER, win, request IERROR)
    call MPI_Wait(request, MPI_STATUS_IGNORE IERROR)
    CHECK(seen == 1)
    call MPI_Rput(ten, 1, MPI_INTEGER, peer, start, 1, MPI_INTEGER, win, request IERROR)
    call MPI_Wait(request, MPI_STATUS_IGNORE IERROR)
    call MPI_Win_flush(peer, win IERROR)
    call MPI_Raccumulate(one, 1, MPI_INTEGER, peer, start, 1, MPI_INTEGER, MPI_SUM, win, request IERROR)
    call MPI_Wait(request, MPI_STATUS_IGNORE IERROR)
    call MPI_Rget_accumulate(one, 1, MPI_INTEGER, seen, 1, MPI_INTEGER, peer, start, 1, MPI_INTEGER, MPI_SUM, win, request IERROR)
    call MPI_Wait(request, MPI_STATUS_IGNORE IERROR)
    CHECK(seen == 11)
    call MPI_Win_unlock_all(win IERROR)
    call MPI_Barrier(MPI_COMM_WORLD IERROR)

    if (flavor == MPI_WIN_FLAVOR_DYNAMIC) then
      call MPI_Win_detach(win, own IERROR)
    else
      ! C adds in an epoch that Fortran opens and closes.
      call MPI_Win_fence(0, win IERROR)
      call add_in_c(VALUE_OF(win))
      call MPI_Win_fence(0, win IERROR)
      CHECK(cells(1) == 112)
    end if
    call MPI_Win_free(win IERROR)
    CHECK(win == MPI_WIN_NULL)
  end subroutine
end program
