{application, shop, [
    {vsn, "1.2"},
    {applications, [kernel, stdlib]},
    {mod, {shop, []}},
    {env, [{size, 3}]}
]}.
