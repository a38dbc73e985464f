# What `hem init` knows when it drafts a dataset.yml. No result is computed from these words.

# Whole headers that suggest a role, the likeliest first. Each may end in "id" or "name".
headers:
  count: freq frequency headcount
  rater: rater reviewer interviewer judge assessor evaluator panelist panellist listener
  id: talk id video episode podcast interview recording file filename candidate applicant
  speaker: >
    speaker person candidate applicant interviewee presenter employee student guest name host
    participant teacher professor prof lecturer instructor
  views: views viewcount totalviews plays listens downloads
  keywords: keywords tags topics topic
  total: totalcount totalvotes

# Words within a header.
words:
  attribute: >
    gender sex race ethnicity ethnic age nationality religion disability accent orientation caste
    female male woman women minority veteran disabled immigrant geschlecht sexe género sexo alter
    altersgruppe âge edad
  unit: >
    length duration wordcount seconds minutes days year years age tenure alter dauer länge minuten
    âge durée edad duración
  amount: words experience
  question: overall
  bad: >
    longwinded unconvincing ok boring confusing obnoxious dull unclear nervous bad negative dislike
    dislikes downvotes rejected complaints
  negation: not
  score: score scores rating ratings stars points percent grade mark note
  decision: >
    hired callback admit admitted accepted offer promoted passed shortlisted selected decision
    recommendation outcome
  votes: votes count likes dislikes upvotes downvotes
  key: id
  time: date time timestamp
  bookkeeping: no nr number zip postcode phone rank order row rownames

# The comment beside each line of a draft.
meanings:
  id: Names what was rated, and its files.
  speaker: Who was rated. "" if each row is another person.
  rater: Who rated. "" if that is not known.
  count: How many people a row stands for.
  attributes: The groups to compare.
  outcomes: Ratings. Add `levels`, lowest first, or `positive`, the word for yes.
  positive: Ratings where more is better.
  negative: Ratings where more is worse.
  votes: true for counts of votes, false for scores.
  total: All votes.
  covariates: Held equal in the adjusted gaps.
  views: To predict from.
  keywords: To predict from.
