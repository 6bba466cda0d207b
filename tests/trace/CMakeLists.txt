stepscope_test(trace stepscope_trace)
