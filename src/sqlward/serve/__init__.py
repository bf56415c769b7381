"""The network and stdio front ends: decode, call, encode."""
