"""Solves an integer program in an MPS file with OR-Tools CP-SAT: solve.py FILE SECONDS.

It prints the bound and the columns that are not 0, in the words of HiGHS.
"""

import os
import sys

from ortools.linear_solver.python import model_builder

model = model_builder.ModelBuilder()
if not model.import_from_mps_file(sys.argv[1]):
    sys.exit("cannot read " + sys.argv[1])
solver = model_builder.ModelSolver("sat")
solver.set_time_limit_in_seconds(float(sys.argv[2]))
# With fewer than eight workers CP-SAT leaves out most of its methods.
solver.set_solver_specific_parameters(f"num_workers:{max(8, os.cpu_count())}")
status = solver.solve(model)
if status in (model_builder.SolveStatus.OPTIMAL, model_builder.SolveStatus.FEASIBLE):
    print("Dual bound", solver.best_objective_bound)
    for index in range(model.num_variables):
        column = model.var_from_index(index)
        if round(solver.value(column)) != 0:
            print(column.name, round(solver.value(column)))
