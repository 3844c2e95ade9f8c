"""From a road map to the tables `network`, `edge` and `turn`.

A reader (`osm`, or `features` or `overture` over a table from `sources`) yields `RoadLines`. `edges` cuts
them at junctions, `turns` joins the edges, and `store` writes both.
"""
