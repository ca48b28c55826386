//! The generic operations that the compilers of OTP 27 to 29 emit.

macro_rules! opcodes {
    ($($number:literal $name:ident / $operands:literal,)*) => {
        /// An operation, by the compiler's name for it.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[expect(non_camel_case_types)]
        pub(crate) enum Opcode {
            $($name),*
        }

        impl Opcode {
            /// The operation with this number, and how many operands it has.
            pub(super) fn numbered(number: u8) -> Option<(Self, u32)> {
                match number {
                    $($number => Some((Self::$name, $operands)),)*
                    _ => None,
                }
            }

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name).trim_start_matches("r#"),)*
                }
            }
        }
    };
}

opcodes! {
    1 label/1,                     2 func_info/3,                 3 int_code_end/0,
    4 call/2,                      5 call_last/3,                 6 call_only/2,
    7 call_ext/2,                  8 call_ext_last/3,             9 bif0/2,
    10 bif1/4,                     11 bif2/5,                     12 allocate/2,
    13 allocate_heap/3,            16 test_heap/2,                18 deallocate/1,
    19 r#return/0,                 20 send/0,                     21 remove_message/0,
    22 timeout/0,                  23 loop_rec/2,                 24 loop_rec_end/1,
    25 wait/1,                     26 wait_timeout/2,             39 is_lt/3,
    40 is_ge/3,                    41 is_eq/3,                    42 is_ne/3,
    43 is_eq_exact/3,              44 is_ne_exact/3,              45 is_integer/2,
    46 is_float/2,                 47 is_number/2,                48 is_atom/2,
    49 is_pid/2,                   50 is_reference/2,             51 is_port/2,
    52 is_nil/2,                   53 is_binary/2,                55 is_list/2,
    56 is_nonempty_list/2,         57 is_tuple/2,                 58 test_arity/3,
    59 select_val/3,               60 select_tuple_arity/3,       61 jump/1,
    62 catch/2,                    63 catch_end/1,                64 r#move/2,
    65 get_list/3,                 66 get_tuple_element/3,        67 set_tuple_element/3,
    69 put_list/3,                 72 badmatch/1,                 73 if_end/0,
    74 case_end/1,                 75 call_fun/1,                 77 is_function/2,
    78 call_ext_only/2,            96 fmove/2,                    97 fconv/2,
    98 fadd/4,                     99 fsub/4,                     100 fmul/4,
    101 fdiv/4,                    102 fnegate/3,                 104 r#try/2,
    105 try_end/1,                 106 try_case/1,                107 try_case_end/1,
    108 raise/2,                   112 apply/1,                   113 apply_last/2,
    114 is_boolean/2,              115 is_function2/3,            117 bs_get_integer2/7,
    118 bs_get_float2/7,           119 bs_get_binary2/7,          120 bs_skip_bits2/5,
    121 bs_test_tail2/3,           124 gc_bif1/5,                 125 gc_bif2/6,
    129 is_bitstr/2,               131 bs_test_unit/3,            132 bs_match_string/4,
    133 bs_init_writable/0,        136 trim/2,                    138 bs_get_utf8/5,
    139 bs_skip_utf8/4,            140 bs_get_utf16/5,            141 bs_skip_utf16/4,
    142 bs_get_utf32/5,            143 bs_skip_utf32/4,           149 on_load/0,
    152 gc_bif3/7,                 153 line/1,                    154 put_map_assoc/5,
    155 put_map_exact/5,           156 is_map/2,                  157 has_map_fields/3,
    158 get_map_elements/3,        159 is_tagged_tuple/4,         160 build_stacktrace/0,
    161 raw_raise/0,               162 get_hd/2,                  163 get_tl/2,
    164 put_tuple2/2,              165 bs_get_tail/3,             166 bs_start_match3/4,
    167 bs_get_position/3,         168 bs_set_position/2,         169 swap/2,
    170 bs_start_match4/4,         171 make_fun3/3,               172 init_yregs/1,
    173 recv_marker_bind/2,        174 recv_marker_clear/1,       175 recv_marker_reserve/1,
    176 recv_marker_use/1,         177 bs_create_bin/6,           178 call_fun2/3,
    179 nif_start/0,               180 badrecord/1,               181 update_record/5,
    182 bs_match/3,                183 executable_line/2,         184 debug_line/4,
    185 bif3/6,                    186 is_any_native_record/2,    187 is_native_record/4,
    188 get_record_elements/3,     189 put_record/6,              190 is_record_accessible/3,
    191 get_record_field/5,
}
