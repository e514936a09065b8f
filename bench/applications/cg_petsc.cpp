// PETSc's unpreconditioned CG, on the system of the other CG benchmarks.

#include <petscksp.h>

#include "cg_problem.hpp"
#include "mpi_timing.hpp"

namespace {

Mat create_matrix(const cg::Matrix& matrix) {
  const std::vector<PetscInt> offsets(matrix.row_offsets.begin(), matrix.row_offsets.end());
  const std::vector<PetscInt> columns(matrix.columns.begin(), matrix.columns.end());
  const auto row_count = static_cast<PetscInt>(offsets.size() - 1);
  Mat result = nullptr;
  MatCreateMPIAIJWithArrays(PETSC_COMM_WORLD, row_count, row_count, PETSC_DETERMINE,
                            PETSC_DETERMINE, offsets.data(), columns.data(), matrix.values.data(),
                            &result);
  MatSetOption(result, MAT_SPD, PETSC_TRUE);
  return result;
}

KSP create_solver(Mat matrix, unsigned iteration_count) {
  KSP solver = nullptr;
  KSPCreate(PETSC_COMM_WORLD, &solver);
  KSPSetOperators(solver, matrix, matrix);
  KSPSetType(solver, KSPCG);
  PC preconditioner = nullptr;
  KSPGetPC(solver, &preconditioner);
  PCSetType(preconditioner, PCNONE);
  // The default norm would cost a third reduction per iteration.
  KSPSetNormType(solver, KSP_NORM_NATURAL);
  KSPSetTolerances(solver, 0, 0, PETSC_DEFAULT, static_cast<PetscInt>(iteration_count));
  KSPSetUp(solver);
  return solver;
}

void time_size(const bench::World& world, unsigned exponent) {
  Mat matrix = create_matrix(bench::generate_cg_matrix(exponent, world.rank, world.size));
  const std::vector<double> values =
      cg::generate_right_hand_side(cg::get_owned_rows(1U << exponent, world.rank, world.size));
  Vec b = nullptr;
  Vec x = nullptr;
  Vec residual = nullptr;
  VecCreateMPIWithArray(PETSC_COMM_WORLD, 1, static_cast<PetscInt>(values.size()), PETSC_DETERMINE,
                        values.data(), &b);
  MatCreateVecs(matrix, &x, &residual);
  const unsigned iteration_count = bench::get_cg_iteration_count(exponent);
  KSP solver = create_solver(matrix, iteration_count);

  world.time_runs(
      exponent, [&] { KSPSolve(solver, b, x); }, iteration_count);

  MatResidual(matrix, b, x, residual);
  PetscReal residual_norm = 0;
  VecNorm(residual, NORM_2, &residual_norm);
  bench::print_residual(world.rank, exponent, residual_norm);
  KSPDestroy(&solver);
  for (Vec* vector : {&b, &x, &residual}) VecDestroy(vector);
  MatDestroy(&matrix);
}

}  // namespace

int main(int argc, char** argv) {
  if (PetscInitializeNoArguments() != 0) return 1;
  // Any error ends the job, so no call's result needs a check.
  PetscPushErrorHandler(PetscMPIAbortErrorHandler, nullptr);
  const bench::World world;
  for (const unsigned exponent : bench::Arguments(argc, argv).exponents) time_size(world, exponent);
  return PetscFinalize();
}
