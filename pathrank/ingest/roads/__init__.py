"""From a road map to the tables `network`, `edge` and `turn`.

A reader (`osm`, or `features` over `vector`, `graphml` or `postgis`) yields `RoadLines`. `edges` cuts
them at junctions, `turns` joins the edges, and `store` writes both.
"""
