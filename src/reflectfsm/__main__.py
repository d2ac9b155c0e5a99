from ._apps.cli import main

main(prog_name="reflectfsm")
