from cladon.cli import main

main()
