//! The atom for a variant's name.
//!
//! A name in Rust's `CamelCase` becomes `snake_case`. Any other name was chosen with
//! `#[serde(rename)]`, and stays as it is.

/// Whether a name is converted: an ASCII capital, then ASCII letters and digits, and not a word in
/// capitals such as `EXIT`.
#[inline]
pub(super) fn is_camel_case(name: &str) -> bool {
    let [b'A'..=b'Z', rest @ ..] = name.as_bytes() else { return false };
    rest.iter().all(u8::is_ascii_alphanumeric)
        && (rest.iter().any(u8::is_ascii_lowercase) || rest.iter().all(u8::is_ascii_digit))
}

/// Gives `emit` each byte of a `CamelCase` name in `snake_case`. `HTTPGet` becomes `http_get`.
#[inline]
pub(super) fn snake_case(name: &str, mut emit: impl FnMut(u8)) {
    let name = name.as_bytes();
    for (at, byte) in name.iter().enumerate() {
        if at > 0 && byte.is_ascii_uppercase() {
            let in_acronym = name[at - 1].is_ascii_uppercase()
                && !name.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if !in_acronym {
                emit(b'_');
            }
        }
        emit(byte.to_ascii_lowercase());
    }
}

/// Whether a name is a capital and then small letters, as most are. Only its initial changes.
#[inline]
pub(super) fn is_one_word(name: &str) -> bool {
    matches!(name.as_bytes(), [b'A'..=b'Z', rest @ ..] if rest.iter().all(u8::is_ascii_lowercase))
}

/// Whether `atom` is the atom for `name`.
#[inline(always)]
pub(super) fn spells(atom: &[u8], name: &str) -> bool {
    match (atom, name.as_bytes()) {
        ([a, ..], [n, ..]) if !a.eq_ignore_ascii_case(n) => false,
        ([b'a'..=b'z', atom @ ..], [_, rest @ ..]) if is_one_word(name) => atom.iter().eq(rest),
        _ => spells_slowly(atom, name),
    }
}

fn spells_slowly(atom: &[u8], name: &str) -> bool {
    if !is_camel_case(name) {
        return atom == name.as_bytes();
    }
    let (mut expected, mut same) = (atom.iter(), true);
    snake_case(name, |byte| same &= expected.next() == Some(&byte));
    same && expected.next().is_none()
}

/// The variant that an atom stands for.
#[inline(always)]
pub(super) fn variant(atom: &[u8], variants: &[&'static str]) -> Option<&'static str> {
    for name in variants {
        if spells(atom, name) {
            return Some(name);
        }
    }
    (atom == b"error" && is_result(variants)).then_some("Err")
}

pub(super) fn is_result(variants: &[&str]) -> bool {
    variants == ["Ok", "Err"]
}

/// Whether [`camel_case`] gives this `CamelCase` name back from its atom, which an acronym prevents.
#[inline]
pub(super) fn has_no_acronym(name: &str) -> bool {
    !name.as_bytes().windows(2).any(|pair| pair.iter().all(u8::is_ascii_uppercase))
}

/// The likeliest name for an atom.
pub(super) fn camel_case(atom: &str) -> String {
    let mut name = String::with_capacity(atom.len());
    for mut word in atom.split('_').map(str::chars) {
        name.extend(word.next().map(|initial| initial.to_ascii_uppercase()));
        name.push_str(word.as_str());
    }
    name
}

/// Whether an atom stands for a `bool` or a `None`, unless a variant is wanted.
#[inline]
pub(super) fn is_reserved(atom: &[u8]) -> bool {
    matches!(atom, b"true" | b"false" | b"undefined" | b"nil")
}
