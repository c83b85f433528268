from kappa2.cli import main

main()
