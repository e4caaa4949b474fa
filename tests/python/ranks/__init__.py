"""Fields on grids that are split among the ranks of real MPI jobs."""
