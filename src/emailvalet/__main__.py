from emailvalet.cli import main

main()
