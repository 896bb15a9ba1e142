"""The cache server: a store behind gRPC and a socket that passes descriptors."""
