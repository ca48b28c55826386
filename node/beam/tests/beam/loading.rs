//! Files that load, and files that don't.

use trapline_beam::{LoadError, check};

use crate::support::on_otp;

#[test]
fn the_modules_of_stdlib_kernel_and_the_compiler_load_and_have_otps_md5() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"[{list_to_binary(F), element(2, element(2, beam_lib:md5(F)))}
        || F <- filelib:wildcard(code:lib_dir() ++ "/{stdlib,kernel,compiler}-*/ebin/*.beam")]"#;
    let Some(files) = on_otp(folder.path(), script) else { return };
    let files: Vec<(String, trapline_term::Binary)> = files.to().unwrap();
    assert!(files.len() > 200);
    for (path, md5) in files {
        match check(&std::fs::read(&path).unwrap()) {
            Ok(ours) => assert_eq!(ours[..], md5[..], "{path}"),
            // These load a library in C.
            Err(error) => {
                assert!(matches!(error, LoadError::Unsupported("on_load")), "{path}: {error}");
            }
        }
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
