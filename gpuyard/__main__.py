from gpuyard.cli.app import main

main()
