COMMENT ON TABLE pathrank.edge IS 'One direction of a link, which is the road between two junctions.';
COMMENT ON COLUMN pathrank.edge.reverse_id IS 'The same link in the other direction; null on a one-way.';
COMMENT ON COLUMN pathrank.turn.is_u_turn IS 'Turns back onto the same link.';
