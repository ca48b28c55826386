//! Built-ins that concern other nodes.
