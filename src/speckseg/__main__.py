from speckseg.cli.main import main

main()
