from graphmind.cli import main

main(prog_name="graphmind")
