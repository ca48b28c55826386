import Config

config :till, float: String.to_integer(System.get_env("FLOAT", "0"))
