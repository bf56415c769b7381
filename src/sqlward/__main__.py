from sqlward.cli import main

main()
