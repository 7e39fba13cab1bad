import duckdb


def test_the_restored_node_fills_the_production_database(tutorial, tmp_path):
    tutorial("warehouse")
    assert not (tmp_path / "shop").exists()
    with duckdb.connect(tmp_path / "clean/out/production.duckdb") as database:
        january = "SELECT count(DISTINCT day), sum(orders) FROM shop_revenue WHERE day < '2026-02-01'"
        assert database.sql(january).fetchall() == [(30, 30_000)]
