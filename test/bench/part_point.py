"""A primary-key point join, planned and run, against a session without the library."""

import workload
from measure import Bench, Engine, Table

# The loop runs in the server, since a client's round trip would hide the difference.
STATEMENTS = 2000
FUNCTION = """
    CREATE FUNCTION pg_temp.look_up(count int) RETURNS SETOF text LANGUAGE plpgsql AS $$
    BEGIN
        FOR id IN 1..count LOOP
            RETURN QUERY EXECUTE
                'SELECT c.name || t.city FROM keyed.customer c JOIN keyed.city t USING (city_id)
                 WHERE c.customer_id = ' || id;
        END LOOP;
    END $$"""
LOOP = f"SELECT count(*), max(found) FROM pg_temp.look_up({STATEMENTS}) AS found"
ROUNDS = 10


def run(bench: Bench) -> list[Table]:
    workload.database(bench, 1).close()
    table = Table("Microseconds a statement.", ["Query", "stock", "pg_sieve", "Time of stock's"])
    bench.cluster.stop()
    bench.cluster.settings["shared_preload_libraries"] = ""
    bench.cluster.start()
    with bench.cluster.connect("scale1") as stock, bench.cluster.connect("scale1") as sieve:
        sieve.run("LOAD 'pg_sieve'")
        stock.run(FUNCTION)
        sieve.run(FUNCTION)
        engines: dict[str, Engine] = {"stock": stock.rows, "pg_sieve": sieve.rows}
        rounds = [bench.compare(LOOP, engines) for _ in range(ROUNDS)]
    bench.cluster.stop()
    del bench.cluster.settings["shared_preload_libraries"]
    bench.cluster.start()

    theirs, ours = (min(r[name] for r in rounds) * 1000 / STATEMENTS for name in engines)
    table.add("point join", theirs, ours, f"{ours / theirs:.3f}")
    return [table]
