version 1.0

task shell {
  input { String line }
  command <<< ~{line} >>>
}

workflow three {
  call shell as good { input: line = "true" }
  call shell as failing { input: line = "exit 3" }
  call shell as greedy { input: line = "tail /dev/zero" }
}
