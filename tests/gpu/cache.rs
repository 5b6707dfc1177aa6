//! The disk cache of compiled code. A miss writes a new file, so inodes tell hits from misses.

use crate::compile::{ADD_ONE, hopper};
use crate::support::*;
use cuguard::*;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

tests! {
    the_key_covers_options_and_headers [Nvrtc],
    no_spelling_of_an_include_serves_stale_code [Nvrtc],
    a_header_that_the_toolkit_includes_is_in_the_key [Nvrtc],
    a_damaged_entry_is_recompiled [Nvrtc],
    what_cannot_be_keyed_is_not_cached [Nvrtc],
    the_cache_is_bounded_and_shared_safely [Nvrtc],
    an_unfit_folder_is_a_miss [Nvrtc],
}

fn entries(cache: &DiskCache) -> Vec<(PathBuf, u64)> {
    let files = cache.dir().read_dir().into_iter().flatten().flatten();
    let files = files.filter(|file| file.file_name() != ".tally");
    let mut entries: Vec<_> =
        files.map(|file| (file.path(), file.metadata().unwrap().ino())).collect();
    entries.sort();
    entries
}

fn ptx(source: &Source) -> Result<String> {
    source
        .compile(Target::Ptx(hopper()))
        .map(|code| String::from_utf8_lossy(code.as_bytes()).into_owned())
}

const STORE: &str = "#include \"outer.h\"\ntemplate <int N> __global__ void k(int* p) { int unused; *p = VALUE + N; }";

fn the_key_covers_options_and_headers() -> Outcome {
    let (cache, [first, second]) =
        (DiskCache::from_env().unwrap(), [tempfile::tempdir()?, tempfile::tempdir()?]);
    fs::write(second.path().join("outer.h"), "#include <inner.h>")?;
    fs::write(second.path().join("inner.h"), "#define VALUE 1111")?;
    let source = Source::new("k.cu", STORE)
        .include_dir(first.path())
        .include_dir(second.path())
        .name_expression("k<0>");
    let cold = source.compile(Target::Ptx(hopper()))?;
    let (stored, warm) = (entries(&cache), source.compile(Target::Ptx(hopper()))?);
    assert!(stored.len() == 1 && entries(&cache) == stored);
    assert_eq!(
        (warm.as_bytes(), warm.log(), warm.lowered_name("k<0>")),
        (cold.as_bytes(), cold.log(), Some("_Z1kILi0EEvPi"))
    );
    assert_eq!(logs::take().len(), 2);

    fs::write(second.path().join("inner.h"), "#define VALUE 2222")?;
    assert!(ptx(&source)?.contains("2222"));
    fs::write(first.path().join("inner.h"), "#define VALUE 3333")?;
    assert!(ptx(&source)?.contains("3333"));
    assert!(ptx(&source.clone().header("outer.h", "#define VALUE 4444"))?.contains("4444"));
    assert!(ptx(&source.clone().name_expression("k<1>"))?.contains("3334"));
    assert!(ptx(&source.clone().option("-lineinfo"))?.contains(".loc"));
    assert!(source.compile(Target::Cubin(hopper()))?.as_bytes().starts_with(b"\x7fELF"));
    assert_eq!((entries(&cache).len(), cache.dir().metadata()?.mode() & 0o777), (7, 0o700));
    Ok(())
}

fn no_spelling_of_an_include_serves_stale_code() -> Outcome {
    let (cache, [first, second]) =
        (DiskCache::from_env().unwrap(), [tempfile::tempdir()?, tempfile::tempdir()?]);
    fs::write(first.path().join("wrapped.h"), "#include_next <wrapped.h>")?;
    fs::write(second.path().join("wrapped.h"), "#include <value.h>")?;
    let spellings = [
        "%:include <value.h>",
        "??=inc??/\nlude <value.h>",
        "/**/ # /* a\n */ include /* b */ <value.h>",
        "#\x0cinclude\x0b<value.h>",
        "#inc\\\r\nlude <val\\\nue.h>",
        "#include <wrapped.h>",
        "#if __has_include /**/ (<later.h>)\n#define VALUE 2222\n#else\n#define VALUE 1111\n#endif",
    ];
    for value in ["1111", "2222"] {
        fs::write(second.path().join("value.h"), format!("#define VALUE {value}"))?;
        for spelling in spellings {
            let source = Source::new("k.cu", STORE.replace("#include \"outer.h\"", spelling));
            let source = source.include_dir(first.path()).include_dir(second.path());
            // Later dialects have no trigraphs.
            let code = ptx(&source.option("-std=c++14").name_expression("k<0>"))?;
            assert!(code.contains(value), "{spelling}");
        }
        fs::write(second.path().join("later.h"), "")?;
    }
    assert_eq!(entries(&cache).len(), 2 * spellings.len());
    Ok(())
}

fn a_header_that_the_toolkit_includes_is_in_the_key() -> Outcome {
    let [toolkit, own] = [tempfile::tempdir()?, tempfile::tempdir()?];
    set_variable("CUGUARD_INCLUDE_PATH", toolkit.path());
    fs::write(toolkit.path().join("outer.h"), "#include <inner.h>")?;
    fs::write(toolkit.path().join("inner.h"), "#define VALUE 1111")?;
    let source = Source::new("k.cu", STORE).include_dir(own.path()).name_expression("k<0>");
    for (value, next) in [("1111", "2222"), ("2222", "3333"), ("3333", "")] {
        assert!(ptx(&source)?.contains(value));
        fs::write(own.path().join("inner.h"), format!("\u{feff}#define VALUE {next}"))?;
    }
    Ok(())
}

fn a_damaged_entry_is_recompiled() -> Outcome {
    let (cache, source) = (DiskCache::from_env().unwrap(), Source::new("add.cu", ADD_ONE));
    let (expected, path) = (ptx(&source)?, entries(&cache).remove(0).0);
    let whole = fs::read(&path)?;
    let flipped = [&whole[..whole.len() - 1], b"?"].concat();
    for damaged in [&whole[..whole.len() / 2], &whole[..5], &[], &flipped] {
        fs::write(&path, damaged)?;
        assert_eq!((ptx(&source)?, fs::read(&path)?), (expected.clone(), whole.clone()));
    }
    Ok(())
}

fn what_cannot_be_keyed_is_not_cached() -> Outcome {
    let (cache, folder) = (DiskCache::from_env().unwrap(), tempfile::tempdir()?);
    let by_macro = Source::new("k.cu", STORE.replace("\"outer.h\"", "NAME"))
        .define("NAME", "\"outer.h\"")
        .include_dir(folder.path());
    let by_option = Source::new("k.cu", STORE).option(format!("-I{}", folder.path().display()));
    let before = Source::new("k.cu", STORE.replace("#include", "//"))
        .option("--pre-include=outer.h")
        .include_dir(folder.path());
    for value in ["1111", "2222"] {
        fs::write(folder.path().join("outer.h"), format!("#define VALUE {value}"))?;
        for source in [&by_macro, &by_option, &before] {
            assert!(ptx(&source.clone().name_expression("k<0>"))?.contains(value));
        }
    }
    ptx(&Source::new("add.cu", ADD_ONE).cache(None))?;
    ptx(&Source::new("add.cu", ADD_ONE).define("HAS", "__has_include(<outer.h>)"))?;
    ptx(&Source::new("time.cu", "__device__ char built[] = __TIME__;"))?;
    assert_eq!(entries(&cache), []);
    Ok(())
}

fn the_cache_is_bounded_and_shared_safely() -> Outcome {
    set_variable("CUGUARD_CACHE_MAX_BYTES", "0");
    assert_eq!(DiskCache::from_env(), None);
    let parent = tempfile::tempdir()?;
    let cache = DiskCache::new(parent.path()).max_bytes(4000);
    // The cache has no state in memory, so threads race on it as processes would.
    on_threads(4, |_| {
        for value in 7000..7012 {
            let text = format!("extern \"C\" __global__ void k(int* p) {{ *p = {value}; }}");
            assert!(
                ptx(&Source::new("k.cu", text).cache(Some(cache.clone())))?
                    .contains(&value.to_string())
            );
        }
        Ok(())
    })?;
    let bytes: u64 = entries(&cache).iter().map(|(path, _)| path.metadata().unwrap().len()).sum();
    assert!((1000..=4000).contains(&bytes), "{bytes}");
    Ok(())
}

fn an_unfit_folder_is_a_miss() -> Outcome {
    let (file, parent) = (tempfile::NamedTempFile::new()?, tempfile::tempdir()?);
    let (inside_a_file, public) = (DiskCache::new(file.path()), DiskCache::new(parent.path()));
    fs::create_dir(public.dir())?;
    fs::set_permissions(public.dir(), fs::Permissions::from_mode(0o777))?;
    for cache in [inside_a_file, public] {
        assert!(
            ptx(&Source::new("add.cu", ADD_ONE).cache(Some(cache.clone())))?.contains("add_one")
        );
        assert!(entries(&cache).is_empty() && logs::take()[0].contains("cannot cache"));
    }
    Ok(())
}
