//! A distributed node runtime built on the ideas of Erlang's.
