from amorphic_dagster.cli.main import main

main()
