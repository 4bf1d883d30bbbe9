"""Profiles in, workloads out; and what a workload's cases say of its step."""
