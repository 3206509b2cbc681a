from reflection_assets.cli.main import main

main()
