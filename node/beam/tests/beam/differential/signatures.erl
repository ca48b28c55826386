%% What each built-in takes, in the kinds of `arguments'. Some functions are here because they are
%% the way to a built-in that is internal.
-module(signatures).
-export([run/3]).

%% For each signature, some calls and their outcomes.
-spec run(integer(), pos_integer(), string()) -> [{module(), atom(), [[term()]], [term()]}].
run(Seed, Count, Only) ->
    [
        begin
            _ = rand:seed(exsss, {Seed, erlang:phash2({Module, Function}), length(Kinds)}),
            Made = [[argument(Kind) || Kind <- Kinds] || _ <- lists:seq(1, Count)],
            Calls = [Args || Args <- Made, not is_left_out(Function, Args)],
            {Module, Function, Calls, outcomes:of_calls(Module, Function, Calls)}
        end
     || {Module, Table} <- tables(),
        {Functions, Kinds} <- Table,
        Function <- Functions,
        string:find(lists:concat([Module, ":", Function]), Only) =/= nomatch
    ].

argument(Kind) ->
    case arguments:one_in(10) of
        true -> arguments:make({term, 2});
        false -> arguments:make(Kind)
    end.

%% These would take too much memory.
is_left_out(copy, [_, Times]) -> is_integer(Times, 1000, 1 bsl 64);
is_left_out(make_tuple, [Size | _]) -> is_integer(Size, 1000, 1 bsl 24);
is_left_out(Shift, [_, Bits]) when Shift =:= 'bsl'; Shift =:= 'bsr' ->
    is_integer(Bits) andalso is_integer(abs(Bits), 10000, 1 bsl 23);
%% OTP 29.0.1 crashes on a bitstring of no bytes. And it checks the numbers in its own pids.
is_left_out(binary_to_term, [Binary | Options]) when is_binary(Binary) ->
    binary:match(Binary, [<<77, 0:32>> | [<<"@nohost">> || Options =:= []]]) =/= nomatch;
%% With the option `local', it crashes on some funs, and can't read back others, or
%% some of its own vectors.
is_left_out(Function, [Term, Options]) when
    Function =:= term_to_binary orelse Function =:= term_to_iovec orelse Function =:= external_size,
    length(Options) > 0
->
    lists:member(local, Options) andalso
        (Function =:= term_to_iovec orelse holds(Term, [<<113, 119>>, <<"arguments">>]));
%% It returns a checksum that no data has, if it is given no more data.
is_left_out(adler32, [Sum, _]) when is_integer(Sum) ->
    Sum band 16#FFFF >= 65521 orelse Sum bsr 16 band 16#FFFF >= 65521;
%% It doesn't check that what follows a huge integer is chardata. In UTF-16 and UTF-32, that goes
%% for any bad character.
is_left_out(Function, [Data | Encodings]) when
    Function =:= characters_to_binary orelse Function =:= characters_to_list
->
    From = hd(Encodings ++ [unicode]),
    IsWide = From =:= utf16 orelse From =:= utf32 orelse is_tuple(From),
    Tame = without_huge_integers(Data),
    (IsWide orelse Tame =/= Data) andalso
        outcomes:of_calls(unicode, characters_to_list, [[Tame, latin1]]) =:= [{error, badarg}];
%% It takes two signs if many digits follow.
is_left_out(binary_to_integer, [<<"+-", Digits/binary>> | _]) ->
    byte_size(Digits) > 9;
%% It cuts a number of places to 32 bits. And it drops the zeros that end a large whole number, so
%% that 1.0e22 becomes "1".
is_left_out(Function, [Float, Options]) when
    Function =:= float_to_list orelse Function =:= float_to_binary, is_float(Float), length(Options) > 0
->
    lists:any(fun(Places) -> abs(Places) >= 1 bsl 31 end, [N || {_, N} <- Options, is_integer(N)]) orelse
        (abs(Float) > 9.0e15 andalso [compact, {decimals, 0}] -- Options =:= []);
%% Here, it orders maps by when their atoms were made.
is_left_out(cmp_term, [A, B]) ->
    holds(A, [<<116, 0:24>>]) andalso holds(B, [<<116, 0:24>>]);
%% In a global or a Unicode search, it mixes two options `capture', may not check their type, and
%% checks the arguments in another order. It also refuses a pattern that overrides `newline' then.
%% In any search, it checks the type of only the last `capture'.
is_left_out(run, [Subject, Pattern, Options]) when length(Options) > 0 ->
    Captures = [tuple_to_list(Option) || Option <- Options, element(1, Option) =:= capture],
    Types = [Type || [_, _ | Type] <- Captures],
    HasBadType = lists:any(fun(Type) -> not lists:member(Type, [[], [index], [list], [binary]]) end, Types),
    IsUsual = length(Types) =< 1 andalso not HasBadType,
    Overrides = holds(Pattern, [<<"(*CRLF)">>]) andalso lists:keymember(newline, 1, Options),
    Reports = lists:member(report_errors, Options),
    (HasBadType andalso length(Types) > 1) orelse
        (holds({Pattern, Options}, [<<"global">>, <<"unicode">>] ++ [<<"report">> || not IsUsual]) andalso
            (Overrides orelse not IsUsual orelse (Reports andalso not is_text(Subject))));
is_left_out(_, _) ->
    false.

holds(Term, Texts) -> binary:match(term_to_binary(Term), Texts) =/= nomatch.

without_huge_integers([Head | Tail]) -> [without_huge_integers(Head) | without_huge_integers(Tail)];
without_huge_integers(Integer) when is_integer(Integer), abs(Integer) >= 1 bsl 59 -> 16#110000;
without_huge_integers(Other) -> Other.

is_text(Term) -> is_binary(Term) orelse io_lib:char_list(Term).

tables() ->
    [
        {erlang, operators() ++ conversions() ++ containers() ++ digests() ++ packets()},
        {erts_internal, [{[cmp_term], [term, term]}, {[cmp_term], [key, key]}]},
        {binary, binary()},
        {lists, lists()},
        {maps, maps()},
        {math, math()},
        {re, re()},
        {string, [{[list_to_float, to_float], [float_text]}, {[to_integer], [integer_text]}]},
        {unicode, unicode()},
        {zlib, zlib()}
    ].

operators() ->
    Whole = {either, [index, integer]},
    Comparisons = ['<', '=<', '>', '>=', '==', '/=', '=:=', '=/=', min, max],
    [
        {['+', '-', abs, float, ceil, floor, round, trunc, 'bnot'], [number]},
        {['+', '-', '*', '/'], [number, number]},
        {['div', 'rem', 'band', 'bor', 'bxor'], [Whole, Whole]},
        {['bsl', 'bsr'], [Whole, {either, [{-130, 130}, integer]}]},
        {Comparisons, [{either, [term, key, number]}, {either, [term, key, number]}]},
        {['not'], [boolean]},
        {['and', 'or', 'xor'], [boolean, boolean]},
        {[is_atom, is_binary, is_bitstring, is_boolean, is_float, is_function, is_integer], [term]},
        {[is_list, is_map, is_number, is_pid, is_port, is_record, is_reference, is_tuple], [term]},
        {[is_function], [function, index]},
        {[is_integer], [number, Whole, Whole]},
        {[is_record], [{tuple, [atom, index]}, atom]},
        {[is_record], [{tuple, [atom, index]}, atom, index]},
        {[node], [identifier]}
    ].

conversions() ->
    Encoding = {among, [latin1, unicode, utf8]},
    Name = {either, [utf8, {damaged, utf8}]},
    Known = {among, ["ok", "erlang", "no atom has this name"]},
    Places = {either, [{-1, 20}, {0, 3}, {225, 256}]},
    Format = {options, [{among, [short, compact]}, {tagged, decimals, Places}, {tagged, scientific, Places}]},
    Encode = {options, [
        {among, [compressed, deterministic, local]}, {tagged, compressed, {-1, 10}}, {tagged, minor_version, {-1, 3}}
    ]},
    Encoded = {either, [encoded, {damaged, encoded}]},
    Identifier = fun(Start, Numbers) ->
        {joined, [{among, [Start, Start, Start, "<"]}, {among, Numbers}, {among, [">", ">", ">", "", "> "]}]}
    end,
    [
        {[atom_to_binary, atom_to_list], [atom]},
        {[atom_to_binary], [atom, Encoding]},
        {[binary_to_atom], [Name]},
        {[binary_to_atom], [Name, Encoding]},
        {[binary_to_existing_atom], [{bytes_of, Known}, Encoding]},
        {[list_to_atom], [name]},
        {[list_to_existing_atom], [Known]},
        {[integer_to_binary, integer_to_list], [integer]},
        {[integer_to_binary, integer_to_list], [integer, base]},
        {[list_to_integer], [integer_text]},
        {[list_to_integer], [integer_text, base]},
        {[binary_to_integer], [{bytes_of, integer_text}]},
        {[binary_to_integer], [{bytes_of, integer_text}, base]},
        {[float_to_binary, float_to_list], [float]},
        {[float_to_binary, float_to_list], [float, Format]},
        {[float_to_binary, float_to_list], [float, {just, [short]}]},
        {[list_to_float], [float_text]},
        {[binary_to_float], [{bytes_of, float_text}]},
        {[pid_to_list], [pid]},
        {[port_to_list], [port]},
        {[ref_to_list], [reference]},
        {[list_to_pid], [Identifier("<", ["0.85.0", "0.0.0", "0.1", "0.1.2.3", "0.-1.0", "0..0", "0.+1.0"])]},
        {[list_to_port], [Identifier("#Port<", ["0.5", "0.99999999999", "0", "0.a"])]},
        {[list_to_ref], [Identifier("#Ref<", ["0.1.2.3", "0.7.1.99", "0.1.2", "0.4294967296.1.1"])]},
        {[term_to_binary, term_to_iovec, external_size], [term]},
        {[term_to_binary, term_to_iovec, external_size], [term, Encode]},
        {[binary_to_term], [Encoded]},
        {[binary_to_term], [encoded, {options, [{among, [safe, used]}]}]}
    ].

containers() ->
    Key = {either, [index, key]},
    [
        {[hd, tl, length, list_to_tuple], [{list, key}]},
        {['++', '--', append, subtract], [{list, key}, {list, key}]},
        {[size, tuple_size, tuple_to_list], [tuple]},
        {[element, delete_element], [index, tuple]},
        {[setelement, insert_element], [index, tuple, term]},
        {[append_element], [tuple, term]},
        {[make_tuple], [index, term]},
        {[make_tuple], [index, term, {list, {tuple, [{0, 4}, atom]}, 2}]},
        {[map_size], [map]},
        {[map_get, is_map_key], [Key, map]},
        {[size, bit_size, byte_size, bitstring_to_list], [bits]},
        {[binary_to_list], [binary]},
        {[binary_to_list, binary_part], [binary, position(), position()]},
        {[binary_part], [binary, part()]},
        {[split_binary], [{either, [binary, bits]}, position()]},
        {[iolist_size, iolist_to_binary, iolist_to_iovec, list_to_binary], [iodata]},
        {[list_to_bitstring], [bitlist]}
    ].

digests() ->
    Context = {call, erlang, md5_update, [{call, erlang, md5_init, []}, binary]},
    Adler = fun() -> erlang:adler32(arguments:make(binary)) end,
    Range = {either, [index, integer, {just, 1 bsl 32}, {just, 1 bsl 32}]},
    [
        {[md5, crc32, adler32], [iodata]},
        {[crc32], [word, iodata]},
        {[adler32], [Adler, iodata]},
        {[crc32_combine], [word, word, {either, [index, word]}]},
        {[adler32_combine], [Adler, Adler, {either, [index, word]}]},
        {[md5_update], [Context, iodata]},
        {[md5_final], [Context]},
        {[phash2], [term]},
        {[phash, phash2], [term, Range]},
        {[phash, phash2], [{either, [map, iodata, integer]}, {just, 1 bsl 32}]}
    ].

packets() ->
    Limit = {either, [{0, 8}, {0, 40}]},
    Options = {either, [{just, []}, {options, [{tagged, packet_size, Limit}, {tagged, line_length, Limit}]}]},
    Framed = {words, [[0], [0], [0, 0], [1], [2], [3], [3, 0, 0], [5], [31], [128], [129], [130], [255], "GIOP"], 14},
    Space = {among, [" ", " ", " ", " ", " \t", ""]},
    End = {among, ["\r\n", "\r\nNext", "\nNext", "\r\n\r\n", "\r\n more\r\nNext", "\r", ""]},
    Version = {among, ["HTTP/1.1", "HTTP/1.1", "HTTP/10.0", "HTTP/1", "HTTP/1.1x", "http/1.1", ""]},
    Uri = {joined, [
        {among, ["/", "*", "http://", "HTTPS://", "ftp:", ""]},
        {words, ["host", "/", ":", ":80", ":0", "[::1]", "[", "]", "?q"], 3}
    ]},
    Request = {joined, [{among, ["GET", "PUT", "PATCH", "get", "G(T", ""]}, Space, Uri, Space, Version, End]},
    Response = {joined, [Version, Space, {among, ["200", "404", "x", ""]}, Space, string, End]},
    Field = {words, ["host", "ETAG", "content-length", "x", "-", "-", "_", " ", [127], lists:duplicate(24, $a)], 3},
    Header = {joined, [Field, {among, [":", ":", ":", ""]}, Space, string, End]},
    Lines = {bytes_of, {words, ["a", "bc", "\n", ","], 9}},
    [
        {[decode_packet], [{among, [raw, 0, 1, 2, 3, 4, sunrm, tpkt]}, {bytes_of, Framed}, Options]},
        {[decode_packet], [{among, [asn1, cdr, fcgi, ssl_tls]}, {bytes_of, Framed}, Options]},
        {[decode_packet], [{just, cdr}, {bytes_of, {joined, [{just, "GIOP"}, Framed, Framed]}}, Options]},
        {[decode_packet], [{just, line}, Lines, Options]},
        {[decode_packet], [{among, [line, line, raw]}, Lines, {options, [{tagged, line_delimiter, {among, ",a\x{100}"}}]}]},
        {[decode_packet], [{among, [http, http_bin]}, {bytes_of, {either, [Request, Response]}}, Options]},
        {[decode_packet], [{among, [httph, httph_bin]}, {bytes_of, Header}, Options]}
    ].

position() -> {either, [index, index, {0, 3}, {0, 12}, {-70, 130}]}.

part() -> {tuple, [{mostly, position()}, {mostly, position()}]}.

binary() ->
    Needles = {either, [needle, {list, needle, 4}]},
    Pattern = {either, [Needles, Needles, {call, binary, compile_pattern, [Needles]}]},
    Scope = {tagged, scope, part()},
    Order = {among, [big, little]},
    [
        {[at], [binary, position()]},
        {[first, last, copy, decode_unsigned, referenced_byte_size], [binary]},
        {[copy], [binary, position()]},
        {[decode_unsigned], [binary, Order]},
        {[encode_unsigned], [integer]},
        {[encode_unsigned], [integer, Order]},
        {[list_to_bin], [iodata]},
        {[longest_common_prefix, longest_common_suffix], [{list, letters, 3}]},
        {[part], [binary, part()]},
        {[part], [binary, position(), position()]},
        {[compile_pattern], [Needles]},
        {[match, matches, split], [letters, Pattern]},
        {[match, matches], [letters, Pattern, {list, Scope, 2}]},
        {[split], [letters, Pattern, {options, [Scope | lists:duplicate(4, {among, [global, trim, trim_all]})]}]},
        {[replace], [letters, Pattern, needle, {options, [{just, global}]}]}
    ].

lists() ->
    [
        {[keyfind, keymember, keysearch], [key, {0, 3}, {list, {mostly, entry}}]},
        {[member], [key, {list, key}]},
        {[reverse], [{list, key}, term]}
    ].

maps() ->
    Plain = fun() -> #{K => V || K := V <- arguments:make(map), not is_map(K)} end,
    Key = {either, [index, key]},
    [
        {[find, get, is_key, remove, take], [Key, map]},
        {[put, update], [Key, atom, map]},
        {[keys, values, to_list, iterator], [map]},
        {[iterator], [Plain, {among, [ordered, reversed]}]},
        {[merge], [map, map]},
        {[from_list], [{either, [{list, entry}, {list, entry}, {list, entry, 900}]}]},
        {[from_keys], [{list, key}, term]}
    ].

math() ->
    [
        {[acos, acosh, asin, asinh, atan, atanh, cos, cosh, sin, sinh, tan, tanh], [number]},
        {[ceil, floor, erf, erfc, exp, log, log10, log2, sqrt], [number]},
        {[atan2, fmod, pow], [number, number]}
    ].

re() ->
    Flags = [
        {among, [anchored, caseless, dollar_endonly, dotall, extended, firstline, multiline, no_auto_capture]},
        {among, [dupnames, ungreedy, bsr_anycrlf, bsr_unicode, no_start_optimize, ucp, never_utf]},
        {just, unicode},
        {tagged, newline, {among, [cr, crlf, lf, nul, anycrlf, any]}}
    ],
    Groups = {either, [
        {among, [all, all_but_first, all_names, first, none]}, {list, {among, [0, 1, 2, 7, n, "m", <<"n">>]}, 3}
    ]},
    Searching = [{among, [notbol, noteol, notempty, notempty_atstart, anchored]}, {tagged, offset, index}],
    Running = [
        {just, global},
        {just, global},
        {just, report_errors},
        {tagged, capture, Groups},
        {tuple, [{just, capture}, Groups, {mostly, {among, [index, list, binary]}}]}
        | Searching
    ],
    Return = {tagged, return, {among, [iodata, list, binary]}},
    Text = fun(Kind) -> {either, [Kind, Kind, fun() -> unicode:characters_to_binary(arguments:make(Kind)) end]} end,
    Compiled = {call, re, compile, [regex, {options, Flags}]},
    Pattern = {either, [Text(regex), Text(regex), Compiled]},
    [
        {[compile], [Text(regex)]},
        {[compile], [Text(regex), {options, [{just, export} | Flags]}]},
        {[import], [{call, re, compile, [regex, {among, [[export], [unicode, export]]}]}]},
        {[inspect], [Compiled, {just, namelist}]},
        {[run], [Text(subject), Pattern]},
        {[run], [Text(subject), Pattern, {options, Running}]},
        {[run], [Text(subject), Pattern, {options, Running ++ Flags}]},
        {[run], [subject, regex, {among, [[global], [global, unicode], [global, multiline, {newline, any}]]}]},
        {[run], [{just, ""}, {among, ["$", ".", "^", "\\Z", ""]}, {among, [[{newline, crlf}], [{newline, crlf}, multiline]]}]},
        {[replace], [subject, Pattern, {among, ["x", "[&]", "\\1"]}, {options, [{just, global}, Return | Searching]}]},
        {[split], [subject, Pattern, {options, [{among, [trim, group, unicode]}, {tagged, parts, index}, Return]}]}
    ].

unicode() ->
    Encoding = {among, [unicode, unicode, utf8, latin1, latin1, utf16, {utf16, little}, utf32]},
    [
        {[bin_is_7bit], [{either, [letters, utf8]}]},
        {[characters_to_binary, characters_to_list], [chardata]},
        {[characters_to_binary, characters_to_list], [{either, [chardata, iodata]}, Encoding]},
        {[characters_to_binary], [chardata, Encoding, Encoding]}
    ].

zlib() ->
    Packed = fun(Function) ->
        Whole = fun() -> zlib:Function(arguments:make(letters)) end,
        {either, [Whole, {damaged, Whole}]}
    end,
    [
        {[compress, gzip, zip], [iodata]},
        {[uncompress], [Packed(compress)]},
        {[gunzip], [{either, [Packed(gzip), {list, Packed(gzip), 2}]}]},
        {[unzip], [Packed(zip)]}
    ].
