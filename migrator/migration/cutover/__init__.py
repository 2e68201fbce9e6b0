"""What the steps of a cutover do. `migration/app_move.py` has their order."""
