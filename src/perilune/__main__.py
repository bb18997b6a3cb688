from perilune._cli import main

main()
