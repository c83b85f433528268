# R's lm and glm, as a program that speaks the protocol of docs/languages.md. r.py declares them.

Sys.setenv(LANGUAGE = "en") # warnings are matched by their text

read_problem <- function(folder) {
  problem <- list()
  for (words in strsplit(readLines(file.path(folder, "problem.txt")), " ", fixed = TRUE)) {
    if (words[1] == "array") {
      shape <- as.integer(words[-(1:2)])
      values <- readBin(file.path(folder, paste0(words[2], ".f64")), "double", prod(shape), endian = "little")
      problem[[words[2]]] <- if (length(shape) > 1) array(values, shape) else values
    } else {
      problem[[words[1]]] <- paste(words[-1], collapse = " ")
    }
  }
  problem
}

put <- function(...) {
  values <- Filter(length, list(...))
  for (key in names(values)) writeLines(paste(c(key, sprintf("%.17g", as.double(values[[key]]))), collapse = " "))
}

say <- function(key, condition) writeLines(paste(key, gsub("\\s+", " ", conditionMessage(condition))))

with_warnings_as <- function(key, expression) {
  withCallingHandlers(expression, warning = function(w) {
    say(key, w)
    invokeRestart("muffleWarning")
  })
}

timed <- function(expression) {
  start <- as.double(Sys.time())
  fit <- with_warnings_as("warning", expression)
  put(seconds = max(as.double(Sys.time()) - start, 0), coef = coef(fit), rank = fit$rank)
  fit
}

# summary() and the diagnostics leave out dropped columns and rows of zero weight.
spread <- function(values, kept) replace(rep(NA, length(kept)), kept, values)

put_inference <- function(fit, summarised) {
  table <- summarised$coefficients[match(names(coef(fit)), rownames(summarised$coefficients)), , drop = FALSE]
  put(se = table[, 2], t = table[, 3], p = table[, 4], df_resid = fit$df.residual)
}

# A leading column of ones is R's own intercept, so that R² and F are taken about the mean.
model_of <- function(problem) {
  X <- problem$X
  ones <- all(X[, 1] == 1)
  formula <- if (!ones) y ~ 0 + Z else if (ncol(X) > 1) y ~ Z else y ~ 1
  Z <- if (ones) X[, -1, drop = FALSE] else X
  environment(formula) <- list2env(list(y = problem$y, Z = Z, w = problem[["weights"]], o = problem[["offset"]]))
  formula
}

answer_lm <- function(problem) {
  formula <- model_of(problem)
  fit <- timed(lm(formula, weights = w))
  put(fitted = fitted(fit), residuals = residuals(fit), rss = deviance(fit))
  if (fit$rank == 0 || fit$df.residual == 0) return()
  with_warnings_as("late_warning", {
    counted <- if (is.null(fit$weights)) rep(TRUE, nrow(problem$X)) else fit$weights > 0
    influence <- lm.influence(fit, do.coef = FALSE)
    put(
      sequential_ss = spread(fit$effects[seq_len(fit$rank)]^2, !is.na(coef(fit))),
      leverage = spread(hatvalues(fit, influence), counted),
      studentized = spread(rstandard(fit, influence), counted),
      studentized_external = spread(rstudent(fit, influence), counted),
      cooks = spread(cooks.distance(fit, influence), counted),
      dffits = spread(dffits(fit, influence), counted)
    )
    summarised <- summary(fit)
    put_inference(fit, summarised)
    put(sigma = summarised$sigma, cov = vcov(summarised))
    # R does not see an intercept in a constant column that the formula does not name.
    constant <- apply(problem$X[counted, , drop = FALSE], 2, function(x) x[1] != 0 && all(x == x[1]))
    f <- summarised$fstatistic
    if (length(f) && (attr(fit$terms, "intercept") || !any(constant))) {
      put(r2 = summarised$r.squared, adj_r2 = summarised$adj.r.squared)
      put(f = f[1], df_model = f[2], f_p = pf(f[1], f[2], f[3], lower.tail = FALSE))
    }
  })
}

answer_glm <- function(problem) {
  formula <- model_of(problem)
  family <- list(binomial = binomial, poisson = poisson, gamma = Gamma)[[problem$model]]
  family <- if (is.null(problem$link)) family() else do.call(family, list(link = problem$link))
  control <- do.call(glm.control, lapply(problem[intersect(c("epsilon", "maxit"), names(problem))], as.double))
  fit <- timed(glm(formula, family, weights = w, offset = o, start = problem[["start"]], control = control))
  put(converged = fit$converged, iterations = fit$iter, deviance = fit$deviance)
  if (fit$rank > 0) with_warnings_as("late_warning", put_inference(fit, summary(fit)))
}

# R loads and compiles functions on first use, for which no solve should be charged.
invisible(compiler::enableJIT(0))
invisible(list(lm(c(1, 2, 4) ~ c(1, 2, 3)), glm(c(1, 2, 4) ~ c(1, 2, 3), poisson)))

writeLines(c("kappa2 solver 1", "end"))
flush(stdout())
input <- file("stdin", "r")
while (length(folder <- readLines(input, 1))) {
  problem <- read_problem(folder)
  writeLines(paste("kappa2 answer", problem$case))
  tryCatch((if (problem$model == "gaussian") answer_lm else answer_glm)(problem), error = function(e) say("error", e))
  writeLines("end")
  flush(stdout())
}
