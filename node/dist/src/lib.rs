//! Connections between Trapline nodes.
