//! Files that load, and files that don't.

use trapline_beam::{LoadError, check};

use crate::support::{apply, node, on_otp};

#[test]
fn the_modules_of_stdlib_kernel_and_the_compiler_load_and_have_otps_md5() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"[{list_to_binary(F), element(2, element(2, beam_lib:md5(F)))}
        || F <- filelib:wildcard(code:lib_dir() ++ "/{stdlib,kernel,compiler}-*/ebin/*.beam")]"#;
    let Some(files) = on_otp(folder.path(), script) else { return };
    let files: Vec<(String, trapline_term::Binary)> = files.to().unwrap();
    assert!(files.len() > 200);
    for (path, md5) in files {
        let ours = check(&std::fs::read(&path).unwrap());
        assert_eq!(ours.unwrap_or_else(|error| panic!("{path}: {error}"))[..], md5[..], "{path}");
    }
}

#[test]
fn a_damaged_file_gets_an_error_that_names_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let script = "{ok, {_, Z}} = beam_lib:strip(element(2, code:get_object_code(proplists))),
        {Z, zlib:gunzip(Z)}";
    let Some(files) = on_otp(folder.path(), script) else { return };
    let (gzipped, file): (trapline_term::Binary, trapline_term::Binary) = files.to().unwrap();
    assert_eq!(check(&gzipped).unwrap(), check(&file).unwrap());

    assert!(matches!(check(b"-module(a)."), Err(LoadError::NotBeam)));
    assert!((4..file.len()).all(|len| matches!(check(&file[..len]), Err(LoadError::Truncated(_)))));
    let mut damaged = file.to_vec();
    damaged[file.windows(4).position(|name| name == b"Code").unwrap() + 28] = 250;
    assert!(matches!(check(&damaged), Err(LoadError::UnknownOpcode(250))));

    let survives = |at: &usize| {
        let mut damaged = file.to_vec();
        damaged[*at] ^= 0x5B;
        check(&damaged).is_ok()
    };
    assert!((0..file.len()).step_by(3).filter(survives).count() < file.len() / 3);
}

#[tokio::test]
async fn what_otp_27_and_28_have_compiled_runs_as_it_does_on_29() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("formats.erl"), include_str!("formats/formats.erl")).unwrap();
    let script = "{ok, M} = compile:file(formats), M:main(5)";
    let Some(wanted) = on_otp(folder.path(), script) else { return };
    let node = node(folder.path(), true);
    for file in [&include_bytes!("formats/otp27.beam")[..], include_bytes!("formats/otp28.beam")] {
        assert_eq!(node.load_module(file).await.unwrap().as_str(), "formats");
        assert_eq!(apply(&node, "formats", "main", vec![5.into()]).await.unwrap(), wanted);
    }
    node.stop().await;
}
