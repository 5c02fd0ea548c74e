from kenmei.cli import main

main()
