//! The trapping built-ins, by their Erlang names. An error ends the process with its reason.

use trapline_builtins::bif::{self, BifResult};

use crate::{Process, Term, process};

macro_rules! table {
    ($($(#[$cfg:meta])? $module:ident { $($name:literal => $function:ident($($argument:ident),+),)* })*) => {$(
        $(#[$cfg])?
        mod $module {
            use super::*;

            $(
                #[process(name = $name)]
                async fn $function(p: Process<()>, $($argument: Term),+) -> Term {
                    finish(&p, bif::$module::$function($($argument.as_ref()),+).await).await
                }
            )*
        }
    )*};
}

table! {
    erlang {
        "erlang:md5" => md5(data),
        "erlang:crc32" => crc32_1(data),
        "erlang:crc32" => crc32_2(so_far, data),
        "erlang:adler32" => adler32_1(data),
        "erlang:adler32" => adler32_2(so_far, data),
        "erlang:length" => length(list),
        "erlang:++" => append(list, tail),
        "erlang:--" => subtract(list, unwanted),
        "erlang:iolist_size" => iolist_size(data),
        "erlang:iolist_to_binary" => iolist_to_binary(data),
        "erlang:list_to_binary" => list_to_binary(list),
        "erlang:binary_to_list" => binary_to_list_1(binary),
        "erlang:binary_to_list" => binary_to_list_3(binary, first, last),
        "erlang:term_to_binary" => term_to_binary_1(term),
        "erlang:term_to_binary" => term_to_binary_2(term, options),
        "erlang:binary_to_term" => binary_to_term_1(binary),
        "erlang:binary_to_term" => binary_to_term_2(binary, options),
    }
    lists {
        "lists:member" => member(wanted, list),
        "lists:keyfind" => keyfind(key, n, list),
        "lists:keymember" => keymember(key, n, list),
        "lists:keysearch" => keysearch(key, n, list),
        "lists:reverse" => reverse_1(list),
        "lists:reverse" => reverse_2(list, tail),
    }
    unicode {
        "unicode:characters_to_list" => characters_to_list_1(data),
        "unicode:characters_to_list" => characters_to_list_2(data, from),
        "unicode:characters_to_binary" => characters_to_binary_1(data),
        "unicode:characters_to_binary" => characters_to_binary_2(data, from),
        "unicode:characters_to_binary" => characters_to_binary_3(data, from, to),
    }
    #[cfg(feature = "regex")]
    re {
        "re:run" => run_2(subject, pattern),
        "re:run" => run_3(subject, pattern, options),
    }
}

async fn finish(p: &Process<()>, outcome: BifResult<'_>) -> Term {
    match outcome {
        Ok(result) => bif::detach(result).await,
        Err(error) => p.exit(error).await,
    }
}
