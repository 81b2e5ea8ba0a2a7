! Array sections under mpi_f08, where the two buffers lie differently.
program sections
  use mpi_f08
  implicit none
  integer :: rank, ranks, i
  integer :: spaced(12), plain(4), matrix(3, 4), gathered(16)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)

  plain = [(i, i = 1, 4)]
  spaced = -1
  call MPI_Allreduce(plain, spaced(1:12:3), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  if (any(spaced(1:12:3) /= ranks * plain) .or. count(spaced == -1) /= 8) error stop 1

  matrix = reshape([(i, i = 1, 12)], [3, 4])
  call MPI_Scan(matrix(2, :), plain, 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  if (any(plain /= (rank + 1) * [2, 5, 8, 11])) error stop 2

  call MPI_Allreduce(MPI_IN_PLACE, matrix(1, 4:1:-1), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  if (any(matrix(1, :) /= ranks * [1, 4, 7, 10]) .or. matrix(2, 1) /= 2) error stop 3

  gathered = -1
  call MPI_Allgather(matrix(3, 1:2), 2, MPI_INTEGER, gathered(1:4 * ranks:2), 2, MPI_INTEGER, &
                     MPI_COMM_WORLD)
  if (any(gathered(4 * ranks - 3:4 * ranks) /= [3, -1, 6, -1])) error stop 4

  call MPI_Finalize()
end program
