from estimator.cli import main

main(prog_name="estimator")
