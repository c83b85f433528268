# R's qr.solve, as a program that kappa2 can grade:
#
#     kappa2 run --solver 'cmd:Rscript solver.R' --suite kappa

writeLines(c("kappa2 solver 1", "name r-qr-solve", "rank_policy full-rank", "end"))
flush(stdout())
input <- file("stdin", "r")
while (length(folder <- readLines(input, 1))) {
  header <- readLines(file.path(folder, "problem.txt"), encoding = "UTF-8")
  entry <- function(key) substring(header[startsWith(header, paste0(key, " "))], nchar(key) + 2)
  doubles <- function(name) {
    shape <- scan(text = entry(paste("array", name)), quiet = TRUE)
    array(readBin(file.path(folder, paste0(name, ".f64")), "double", prod(shape), endian = "little"), shape)
  }
  answer <- tryCatch(
    paste(c("coef", sprintf("%.17g", qr.solve(doubles("X"), c(doubles("y"))))), collapse = " "),
    error = function(e) paste("error", conditionMessage(e))
  )
  writeLines(c(paste("kappa2 answer", entry("case")), answer, "end"), useBytes = TRUE)
  flush(stdout())
}
