# Further questions that a study's page offers to add. They can be pasted into any study's file.
further_questions:
- name: chance
  prompt: How much did chance lead the reviewer to this item?
  kind: likert
  options: [Not at all, A little, Somewhat, Mostly, Entirely]
- name: value
  prompt: How much did the reviewer value the item?
  kind: likert
  options: [Not at all, A little, Somewhat, A lot, Very much]
- name: unexpectedness
  prompt: How unexpected was the item to the reviewer?
  kind: likert
  options: [Not at all, A little, Somewhat, Very, Extremely]
