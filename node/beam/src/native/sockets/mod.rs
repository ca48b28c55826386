//! `gen_tcp` and `inet`, on the sockets of the node.
