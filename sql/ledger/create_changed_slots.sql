CREATE TEMPORARY TABLE changed_slots (slot {{ engine.id_type() }})
