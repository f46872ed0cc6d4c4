from .cli import main

main(prog_name="t1moco")
