from fitguard.cli import main

main()
