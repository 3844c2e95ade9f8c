COMMENT ON COLUMN pathrank.ranked_path.in_sample IS
    'The costs that found it, or the network that ranked it, learned from the query''s trip, and so flatter it.';
