-- The slots that a rollback cannot copy as they were.
CREATE TEMPORARY TABLE changed_slots (slot {{ engine.id_type() }})
