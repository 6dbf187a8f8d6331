from wxokit.cli import main

main(prog_name="wxokit")
