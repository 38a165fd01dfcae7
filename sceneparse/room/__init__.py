"""The empty room, its openings and its objects: functions of the surface graph and the evidence."""
