//! Generates the messages and services. protox parses the files, so no `protoc` is needed.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=trapline");
    let services = ["trapline/v1/distribution.proto", "trapline/v1/admin.proto"];
    let files = protox::compile(services, ["."])?;
    tonic_prost_build::configure()
        .build_transport(false)
        // A chunk is copied into its body at once, so it may borrow the read buffer. Other bytes
        // can wait long in a mailbox, and get a `Vec` of their own so as not to pin that buffer.
        .bytes(".trapline.v1.Chunk.data")
        // The rare large kinds would otherwise set the size of every signal in a batch.
        .boxed(".trapline.v1.Signal.kind.call")
        .boxed(".trapline.v1.Signal.kind.spawn")
        .boxed(".trapline.v1.Signal.kind.spawned")
        .compile_fds(files)?;
    Ok(())
}
