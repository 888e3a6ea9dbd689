from kthfit.cli import main

main()
