from openmontage.cli.main import main

main()
