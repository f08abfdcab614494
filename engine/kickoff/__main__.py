from kickoff.cli import main

main(prog_name="kickoff")
