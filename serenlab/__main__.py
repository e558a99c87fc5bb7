from serenlab.cli import main

main()
