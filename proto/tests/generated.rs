//! The generated code is committed, so that users build no protobuf compiler.

use std::error::Error;
use std::{env, fs};

const COMMITTED: &str = "src/trapline.v1.rs";

#[test]
fn the_generated_code_is_current() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let services = ["trapline/v1/distribution.proto", "trapline/v1/admin.proto"];
    let mut files = protox::compile(services, ["."])?;
    // `Distribution` has only one call, for which `v1::join` is the whole client.
    files.file.iter_mut().for_each(|file| file.service.retain(|it| it.name() == "Admin"));
    tonic_prost_build::configure()
        .out_dir(folder.path())
        .build_transport(false)
        // A node routes requests itself, since it checks a login and a size before it decodes one.
        .build_server(false)
        // A chunk is copied into its body at once, so it may borrow the read buffer. Other bytes
        // can wait long in a mailbox, and get a `Vec` of their own so as not to pin that buffer.
        .bytes(".trapline.v1.Chunk.data")
        // The rare large kinds would otherwise set the size of every signal in a batch.
        .boxed(".trapline.v1.Signal.kind.call")
        .boxed(".trapline.v1.Signal.kind.spawn")
        .boxed(".trapline.v1.Signal.kind.spawned")
        .compile_fds(files)?;

    let generated = fs::read_to_string(folder.path().join("trapline.v1.rs"))?;
    if env::var_os("RENEW").is_some() {
        fs::write(COMMITTED, &generated)?;
    }
    assert!(
        fs::read_to_string(COMMITTED)? == generated,
        "proto/{COMMITTED} differs from the .proto files; run: RENEW=1 cargo test -p trapline-proto"
    );
    Ok(())
}
